// The dashboard's entry point. `state` has the store and what fills it, `views` and `changes` draw it, and
// `common` has what needs no store, so that the MCP App can use it too.

import { type VNode, render } from "preact";
import { useEffect } from "preact/hooks";
import { Empty } from "./common/basics";
import { followUrl, identify } from "./state/account";
import { KEY } from "./state/api";
import { notifyOfTurns } from "./state/notifications";
import { dialog, isOnline, may, me, route, signInProblem, toast } from "./state/store";
import { connect } from "./state/stream";
import { NewSession } from "./views/new-session";
import { SessionView } from "./views/session";
import { Sidebar } from "./views/sidebar";
import { SignIn } from "./views/sign-in";
import { Tries } from "./views/tries";
import "./styles/base.css";
import "./styles/dashboard.css";

function Toast(): VNode | null {
  const shown = toast.value;
  const dismiss = (): void => void (toast.value = undefined);
  useEffect(() => {
    const timer = setTimeout(dismiss, shown?.isError ? 12_000 : 5000);
    return () => clearTimeout(timer);
  }, [shown]);
  if (!shown) return null;
  return (
    <div class={`toast ${shown.isError ? "bad" : "good"}`} role={shown.isError ? "alert" : "status"}>
      {shown.text}
    </div>
  );
}

const Welcome = (): VNode => (
  <Empty title="Choose a session">
    <p>Sessions that need your approval are listed first.</p>
    {may("session_new") && (
      <button class="primary" onClick={() => (dialog.value = <NewSession />)}>
        New session
      </button>
    )}
    <span class="hints">
      <kbd>/</kbd>search<kbd>↑ ↓</kbd>move<kbd>1–5</kbd>views<kbd>a</kbd>approval
    </span>
  </Empty>
);

function Page(): VNode {
  const { session, tries } = route.value;
  return (
    <div class={session || tries ? "page has-session" : "page"}>
      {!isOnline.value && (
        <div class="banner" role="status">
          The host is not responding. Reconnecting…
        </div>
      )}
      {me.value && (
        <div class="page" key={me.value.name}>
          <Sidebar identity={me.value} />
          <main>
            {session ? <SessionView key={session} /> : tries ? <Tries key={tries} name={tries} /> : <Welcome />}
          </main>
          {dialog.value}
        </div>
      )}
      {signInProblem.value !== undefined && <SignIn problem={signInProblem.value} />}
      <Toast />
    </div>
  );
}

document.documentElement.style.colorScheme = localStorage.getItem("wharf.theme") ?? "";
addEventListener("hashchange", followUrl);
addEventListener("storage", ({ key }) => key === KEY && identify());
connect();
notifyOfTurns();
render(<Page />, document.body);
void followUrl();

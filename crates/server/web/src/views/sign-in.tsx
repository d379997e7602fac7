// The page for someone who is not signed in.

import type { VNode } from "preact";
import { signInWithToken, startSingleSignOn } from "../state/account";
import { send } from "../state/api";
import { useLoad } from "../state/hooks";
import { showError } from "../state/store";

export function SignIn({ problem }: { problem: string }): VNode {
  const ways = useLoad<{ oidc: boolean }>("ways", 0, async () => (await send("/auth/ways", {})).json());
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    signInWithToken(String(new FormData(event.target as HTMLFormElement).get("token"))).catch(showError);
  };
  return (
    <main class="sign-in">
      <img src="/web/icon.svg" alt="" />
      <h1>Sign in to Wharf</h1>
      {problem && (
        <p class="bad" role="alert">
          {problem}
        </p>
      )}
      {ways.data?.oidc ? (
        <button class="primary" onClick={startSingleSignOn}>
          Continue with single sign-on
        </button>
      ) : (
        <p>
          Run <code>wharf open</code> for a link that signs you in.
        </p>
      )}
      <form class="inline" onSubmit={submit}>
        <input
          name="token"
          type="password"
          placeholder="Or paste a token"
          aria-label="Token"
          autocomplete="off"
          required
        />
        <button>Sign in</button>
      </form>
    </main>
  );
}

// Signing in and out, and noticing when another tab has.

import { batch } from "@preact/signals";
import { messageOf } from "../common/words";
import { KEY, call, hasKey, isTransient, send, showSignIn, sleep } from "./api";
import { me, parseRoute, route, showError, signInProblem } from "./store";

/** The storage key for the URL fragment to return to after single sign-on. */
const RETURN_KEY = "wharf.return";

async function redeem(code: string): Promise<void> {
  const { key } = await (await send("/auth/redeem", { method: "POST", body: code })).json();
  localStorage.setItem(KEY, key);
}

export async function signInWithToken(token: string): Promise<void> {
  const response = await fetch("/auth/link", { method: "POST", headers: { authorization: `Bearer ${token.trim()}` } });
  if (!response.ok) throw new Error("The host did not accept this token.");
  await redeem((await response.json()).code);
  await identify();
}

export function startSingleSignOn(): void {
  sessionStorage.setItem(RETURN_KEY, location.hash);
  location.assign("/auth/login");
}

export async function signOut(): Promise<void> {
  await send("/auth/logout", { method: "POST" });
  localStorage.removeItem(KEY);
  sessionStorage.clear();
  showSignIn("You are signed out.");
}

/** Finds out who is signed in. `problem` is why a sign-in has just failed. */
export async function identify(problem = ""): Promise<void> {
  if (!hasKey()) return showSignIn(problem);
  try {
    const identity = await call("host_whoami", {});
    batch(() => {
      if (JSON.stringify(identity) !== JSON.stringify(me.value)) me.value = identity;
      signInProblem.value = undefined;
    });
    if (problem) showError(`${problem} You are still signed in as ${identity.name}.`);
  } catch (error) {
    if (!isTransient(error)) return showSignIn(problem || messageOf(error));
    await sleep(1000);
    return identify(problem);
  }
}

/** Follows the URL, whose fragment may also be that of a sign-in link or of a redirect after single sign-on. */
export async function followUrl(): Promise<void> {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const [code, refusal] = [parameters.get("code"), parameters.get("error")];
  if (code || refusal) {
    history.replaceState(null, "", `/${sessionStorage.getItem(RETURN_KEY) ?? ""}`);
    sessionStorage.removeItem(RETURN_KEY);
  }
  route.value = parseRoute();
  if (code) await identify(await redeem(code).then(() => "", messageOf));
  else if (refusal || !me.value) await identify(refusal ?? "");
}

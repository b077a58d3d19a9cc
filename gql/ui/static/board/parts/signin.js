import { OWN_SIGN_IN, signIn } from "../lib/api.js";
import { h, submitted } from "../lib/dom.js";
import { takeScans } from "../lib/scans.js";
import { brand } from "./topbar.js";
import { notRecorded } from "./unsent.js";

const JWT = /[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}/;

function enter(token) {
  signIn(token);
  location.reload();
}

/** `problem` says why the last token was refused. If that `interrupted` someone, they may still be scanning. */
export function signInPage(problem, interrupted) {
  if (interrupted)
    takeScans((code) => (JWT.test(code) ? enter(code) : notRecorded(code, "Sign in, then scan it again.")));
  const onsubmit = submitted(({ token }) => enter(token.value));
  return h(
    "main.signin",
    h(
      "form.card.form",
      { onsubmit },
      brand,
      h("h1", "Sign in to the board"),
      problem && h("p.problem", { role: "alert" }, problem),
      h(
        "label.field",
        "Token",
        h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "off" }),
      ),
      h("button.solid", "Sign in"),
      OWN_SIGN_IN
        ? h("small", "Or sign in to this site as usual, then reload this page.")
        : [
            h("small", "To make a token, run this where waitrow runs:"),
            h("pre.json", "waitrow token --sub me --admin"),
            h("small", "For the demo, add --demo."),
          ],
    ),
  );
}

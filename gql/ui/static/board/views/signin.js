import { h, submitted } from "../lib/dom.js";
import { OWN_SIGN_IN, signIn } from "../lib/session.js";

/** `problem` says why the last token was refused, if there was one. */
export function signInPage(brand, problem) {
  const onsubmit = submitted(({ token }) => {
    signIn(token.value);
    location.reload();
  });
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

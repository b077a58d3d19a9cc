// What GraphiQL's page shares with the board.

export { savedToken as token } from "../../../client.js";

export const OWN_SIGN_IN = "ownSignIn" in document.documentElement.dataset;

import { widget } from "../mount";
import { App } from "./App";
import { SETTINGS, type State } from "./state";

export default widget<State>(App, [
  ...SETTINGS,
  "_draft",
  "_options",
  "_overview",
  "_panel",
  "_problem",
  "_status",
  "_view",
]);

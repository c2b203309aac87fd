import { widget } from "../mount";
import { App } from "./App";
import { SETTINGS, type State } from "./state";

export default widget<State>(App, [...SETTINGS, "_problem", "_ranges", "_simulation", "_status"]);

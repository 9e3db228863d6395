import { chart } from "./chart.js";
import { choice } from "./choice.js";
import { table } from "./table.js";

/** The component tools that the page declares with each request. */
export const TOOLS = [table, chart, choice];

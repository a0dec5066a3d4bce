// Takes a picture of an exported page, and says how long it took to open.

import { parseArgs } from "node:util";
import { launch, open } from "./browser.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    hash: { type: "string", default: "" },
    size: { type: "string", default: "1440x900" },
    scale: { type: "string", default: "1" },
    dark: { type: "boolean" },
  },
});
if (positionals.length !== 2) {
  console.error("usage: node screenshot.js PAGE.html OUT.png [--hash '#event=9'] [--size 1440x900] [--scale 2] [--dark]");
  process.exit(2);
}

const [file, path] = positionals;
const [width, height] = values.size.split("x").map(Number);
const browser = await launch();
const { page, problems } = await open(browser, file, {
  hash: values.hash,
  viewport: { width, height },
  deviceScaleFactor: Number(values.scale),
  colorScheme: values.dark ? "dark" : "light",
});
const afterFirstFrame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
const millis = await page.evaluate(afterFirstFrame);
const events = Number(await page.getAttribute("#scrubber", "aria-valuemax")) + 1;
await page.screenshot({ path, fullPage: true });
await browser.close();

console.log([`${events} events, drawn in ${Math.round(millis)} ms`, ...problems].join("\n"));
process.exitCode = problems.length > 0 ? 1 : 0;

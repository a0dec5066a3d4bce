// Starts each part of the page. They paint in this order, so that those which set the layout come first.

import { startAddress } from "./address.js";
import { readTheme } from "./colours.js";
import { startControls } from "./controls.js";
import { startHeader } from "./header.js";
import { startLists } from "./lists.js";
import { startNodes } from "./nodes.js";
import { startRing } from "./ring.js";
import { startScrubber } from "./scrubber.js";
import { startStep } from "./step.js";
import { startTimeline } from "./timeline.js";
import { repaint, watch } from "./view.js";

watch(readTheme);
startHeader();
startControls();
startTimeline();
startScrubber();
startStep();
startRing();
startNodes();
startLists();
startAddress();

addEventListener("resize", repaint);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

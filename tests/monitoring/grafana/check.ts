// usage: node build/check.js DASHBOARD.json...
//
// The TypeScript compiler checks each dashboard against @grafana/schema. What the schema leaves as free text (units,
// transformations, matchers) is looked up in @grafana/data. Spoiled copies prove that both can fail.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Panel } from "@grafana/schema";
import globalJsdom from "global-jsdom";
import ts from "typescript";

// @grafana/data needs a browser's globals as it loads.
const closeBrowser = globalJsdom();
const data = createRequire(import.meta.url)("@grafana/data") as typeof import("@grafana/data");

function parse(text: string): { panels: Panel[] } {
  return JSON.parse(text) as { panels: Panel[] };
}

function unknownNames(panel: Panel): string[] {
  const { defaults, overrides = [] } = panel.fieldConfig ?? {};
  const units = overrides.flatMap((override) => override.properties).filter((property) => property.id === "unit");
  const transformations = Object.values(data.standardTransformers).map((transformer) => transformer.id);
  return [
    ...[defaults?.unit ?? "none", ...units.map((property) => String(property.value))].filter(
      (unit) => !(unit in data.getValueFormatterIndex()),
    ),
    ...(panel.transformations ?? []).map(({ id }) => id).filter((id) => !transformations.includes(id)),
    ...overrides.map(({ matcher }) => matcher.id).filter((id) => !data.fieldMatchers.getIfExists(id)),
  ].map((name) => `${panel.title ?? ""}: Grafana does not know "${name}"`);
}

/** The problems of each dashboard. */
function check(texts: string[]): string[][] {
  const files = texts.map((text, index) => {
    const { panels, ...frame } = parse(text);
    const file = `build/dashboard${String(index)}.ts`;
    const lines = [
      'import type { Frame, Panels } from "../schema";',
      `(${JSON.stringify(frame)}) satisfies Frame;`,
      ...panels.map((panel) => `(${JSON.stringify(panel)}) satisfies Panels[${JSON.stringify(panel.type)}];`),
    ];
    writeFileSync(file, lines.join("\n"));
    return file;
  });
  const config: unknown = JSON.parse(readFileSync("tsconfig.json", "utf8"));
  const program = ts.createProgram(files, ts.parseJsonConfigFileContent(config, ts.sys, ".").options);
  return files.map((file, index) => [
    ...program
      .getSemanticDiagnostics(program.getSourceFile(file))
      .map((diagnostic) => ts.flattenDiagnosticMessageText(diagnostic.messageText, "\n")),
    ...parse(texts[index]).panels.flatMap(unknownNames),
  ]);
}

const paths = process.argv.slice(2);
const texts = paths.map((path) => readFileSync(path, "utf8"));
const typos = ["graphTooltip", "showLegend", "fillOpacity", "timeseries", "palette-classic", "bps", "organize", "byName"];
const spoiled = typos.map((word) => texts[0].replace(`"${word}"`, `"${word}x"`));

const problems = check([...texts, ...spoiled]);
closeBrowser();
paths.forEach((path, index) => assert.deepEqual(problems[index], [], path));
typos.forEach((word, index) => assert.notDeepEqual(problems[texts.length + index], [], `a misspelt ${word} passed`));

// Builds the bundles that the Python package ships. With --check, fails if they are out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const STATIC = "../nbselect/display/static";
// Every widget in a notebook saves its own copy of a script and the style sheet.
const MOST_BYTES = 100_000;

const { outputFiles, metafile } = await build({
  entryPoints: {
    comparison: "src/comparison/index.ts",
    lab: "src/lab/index.ts",
    widget: "src/styles/index.css",
  },
  banner: { js: "/* nbselect (MIT), with Preact (MIT): see NOTICES.txt. */" },
  bundle: true,
  charset: "utf8",
  format: "esm",
  // Children as arguments are some kilobytes shorter than children as properties.
  inject: ["src/jsx.ts"],
  jsx: "transform",
  jsxFactory: "h",
  jsxFragment: "Fragment",
  metafile: true,
  minify: true,
  outdir: STATIC,
  target: ["chrome111", "firefox115", "safari16.4"],
  tsconfigRaw: {},
  write: false,
});

const files = new Map(outputFiles.map((file) => [basename(file.path), file.text]));
for (const script of ["comparison.js", "lab.js"]) {
  const bytes = Buffer.byteLength(files.get(script) + files.get("widget.css"));
  console.log(`${script} with styles: ${bytes} bytes`);
  if (bytes > MOST_BYTES) throw new Error(`${script} is over ${MOST_BYTES} bytes`);
}

const bundled = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(bundled.flatMap((path) => path.match(/node_modules\/([^/]+)/)?.[1] ?? []));
const notices = [...packages]
  .sort()
  .map((name) => `== ${name} ==\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
files.set("NOTICES.txt", ["The widget bundles include these libraries.\n", ...notices].join("\n"));

for (const [name, text] of files) {
  if (!process.argv.includes("--check")) writeFileSync(`${STATIC}/${name}`, text);
  else if (readFileSync(`${STATIC}/${name}`, "utf8") !== text) {
    throw new Error(`${name} is out of date: run "make bundle"`);
  }
}

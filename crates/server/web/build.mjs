// Bundles the dashboard and the MCP App: build.mjs WEB_FOLDER OUT_FOLDER
// The libraries are those in the node_modules beside this file.

import { copyFileSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const [web, out] = process.argv.slice(2).map((path) => resolve(path));
const libraries = fileURLToPath(new URL("node_modules", import.meta.url));

const { outputFiles, metafile } = buildSync({
  absWorkingDir: web,
  entryPoints: ["src/dashboard.tsx", "src/app.tsx"],
  nodePaths: [libraries],
  outdir: out,
  format: "esm",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});
const built = (name) => outputFiles.find((file) => file.path === join(out, name)).text;

const names = Object.keys(metafile.inputs).flatMap(
  (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
const licences = [...new Set(names)].sort().map((name) => {
  const file = readdirSync(join(libraries, name)).find((it) => /^licen[cs]e/i.test(it));
  return `${name}\n\n${readFileSync(join(libraries, name, file), "utf8")}`;
});

mkdirSync(out, { recursive: true });
copyFileSync(join(web, "src/index.html"), join(out, "index.html"));
for (const name of ["dashboard.js", "dashboard.css"]) writeFileSync(join(out, name), built(name));
writeFileSync(join(out, "licences.txt"), licences.join("\n\n"));
// esbuild escapes "</script". After "<!--", a "<script" would also keep the element from ending.
const script = built("app.js").replaceAll("<!--", "\\x3c!--");
writeFileSync(
  join(out, "app.html"),
  `<!doctype html><html lang="en"><meta charset="utf-8"><title>Wharf</title><style>${built("app.css")}</style>` +
    `<body class="app"><script type="module">${script}</script>`,
);

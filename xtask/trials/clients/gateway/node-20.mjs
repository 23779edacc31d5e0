// The conformance suite imports `globSync`, which Node 20 lacks, for a command that is not run here.

import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = asModule(`export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;`);

register(
  asModule(`export const resolve = (name, context, next) =>
    next(name === "fs" && context.parentURL.includes("/conformance/dist/") ? ${JSON.stringify(fs)} : name, context);`),
);

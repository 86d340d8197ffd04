// Takes a named model through its life with the types generated into ./schema.ts.

import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

declare const process: { argv: string[] };

const client = createClient<paths>({ baseUrl: process.argv[2] });
const query = { wait: 60 };
const [first, second] = [{ name: "typescript" }, { name: "typescript-copy" }];

await client.PUT("/models/{name}", {
  params: { path: first, query },
  body: { sequence: "abaab", model: "markov" },
});
for (const _ of ["sent", "sent again"]) {
  await client.POST("/models/{name}/updates", {
    params: { path: first, query, header: { "Idempotency-Key": "night-1" } },
    body: { sequence: "ba" },
  });
}
const described = await client.GET("/models/{name}", { params: { path: first } });
const file = await client.GET("/models/{name}/file", { params: { path: first }, parseAs: "blob" });
await client.PUT("/models/{name}/file", {
  params: { path: second, query },
  body: "", // the generator types binary bodies as strings
  bodySerializer: () => file.data,
  headers: { "Content-Type": "application/octet-stream" },
});
await client.DELETE("/models/{name}", { params: { path: first } });
const listed = await client.GET("/models");
const answer = await client.POST("/predict", { body: { using: second.name, sequence: "" } });
const result = answer.data?.result;

console.log(
  JSON.stringify({
    revision: described.data?.revision,
    names: listed.data?.models.map((model) => model.name),
    distribution: result?.kind === "prediction" ? result.distribution : null,
  }),
);

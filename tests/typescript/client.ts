// Uses the types generated into ./schema.ts against a live service, and prints what it found.

import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Request = components["schemas"]["PredictRequest"];
declare const process: { argv: string[] };

const client = createClient<paths>({ baseUrl: process.argv[2] });
const bits: number[] = JSON.parse(process.argv[3]);

async function submit(length: number): Promise<string> {
  const body: Request = {
    sequence: bits.slice(0, length),
    model: { type: "hmm", states: 2, method: "exact" },
  };
  const { data } = await client.POST("/predict", { body, params: { query: { wait: 0 } } });
  return data!.id!;
}

const polled = await client.GET("/jobs/{id}", {
  params: { path: { id: await submit(301) }, query: { wait: 60 } },
});
const result = polled.data?.result;
const cancelled = await client.DELETE("/jobs/{id}", { params: { path: { id: await submit(700) } } });
const refused = await client.POST("/predict", { body: { sequence: "ab", alphabet: ["a", "c"] } });
const batch = await client.POST("/score/batch", {
  body: { history: ["abab", "abab"], sequences: ["ab", "bb"] },
  params: { query: { wait: 60 } },
});
const scored = batch.data?.result;

// @ts-expect-error The types know the fields of each model.
const wrong: Request = { sequence: "ab", model: { type: "markov", states: 2 } };

console.log(
  JSON.stringify({
    distribution: result?.kind === "prediction" ? result.distribution : null,
    bits: scored?.kind === "score_batch" ? scored.results.map((entry) => entry.total_bits) : null,
    cancelled: cancelled.data?.status,
    field: refused.error?.field,
  }),
);

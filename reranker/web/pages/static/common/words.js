// Numbers, dates and the service's codes, as people read them.

import { h } from "./dom.js";

export const number = (value) => value.toLocaleString();
export const percent = (share) => `${Math.round(100 * share)}%`;
export const signed = (value, digits = 2) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const spaced = (code) => code.replaceAll("_", " ");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));

export function day(value) {
  const date = new Date(value);
  return isNaN(date) ? String(value) : date.toLocaleDateString([], { dateStyle: "medium", timeZone: "UTC" });
}

export const WEIGHTS = { text: "Your words", document: "Colleagues", user: "You", task: "Your task" };

const REASONS = {
  reranked: "Reranked",
  sorted: "Sorted by a field",
  beyond_window: "This page is past the results that are reordered",
  no_hits: "Nothing matched",
  no_evidence: "Nothing has been learned yet",
  mode_off: "Reranking is switched off",
  mode_shadow: "Reranking is not switched on for you",
  cache_unavailable: "The cache could not be reached",
  ranking_fault: "Ranking failed",
};

export const reasonInWords = (reason) => REASONS[reason] ?? capitalised(spaced(reason));

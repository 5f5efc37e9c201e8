// Follows the recipe in one file, and drives it as a page would.
import { SearchDriver } from "@elastic/search-ui";

async function search(user) {
  const config = searchConfig(process.argv[2], user);
  const driver = new SearchDriver({ ...config, trackUrlState: false });
  const state = await new Promise((done) => {
    driver.subscribeToStateChanges((state) => (state.wasSearched || state.error) && done(state));
    driver.setSearchTerm("leave");
  });
  if (state.error) throw new Error(state.error);
  return { config, ids: state.results.map((result) => result._meta.id) };
}

const before = await search("ana");
const opened = before.ids[3];
await new Promise((done) => {
  const onResultClick = (click) => done(before.config.onResultClick(click));
  new SearchDriver({ ...before.config, onResultClick, trackUrlState: false }).trackClickThrough(opened);
});
console.log(JSON.stringify([before.ids, opened, (await search("ana")).ids, (await search("bo")).ids]));

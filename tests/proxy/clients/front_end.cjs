// The front end of front_end.py, on the JavaScript client: `node front_end.cjs URL INDEX SCRATCH_INDEX`.
const { Client } = require("@elastic/elasticsearch");

const [node, index, scratch] = process.argv.slice(2);
const client = new Client({ node, headers: { "X-Reranker-Key": "secret", "X-Reranker-User": "ana" }, compression: true });
const search = { query: { match: { body: "leave" } }, size: 2 };
const source = JSON.stringify(search);

async function main() {
  await client.index({ index: scratch, id: "a/b é", document: { n: 1 } });
  const replies = [
    await client.search({ index, ...search }),
    await client.search({ index, q: "body:leave", size: 2 }),
    (await client.msearch({ index, searches: [{}, search] })).responses[0],
  ];
  if (process.env.WITH_TEMPLATES) {
    replies.push(await client.searchTemplate({ index, source }));
    replies.push((await client.msearchTemplate({ index, search_templates: [{}, { source }] })).responses[0]);
  }
  const found = {
    searches: replies.map((reply) => reply.hits.hits.map((hit) => hit._id)),
    id: (await client.get({ index: scratch, id: "a/b é" }))._id,
    exists: [await client.indices.exists({ index }), await client.indices.exists({ index: `${scratch}-absent` })],
    missing: await client.search({ index: `${scratch}-absent`, ...search }).catch((error) => error.statusCode),
  };
  console.log(JSON.stringify(found));
  await client.close();
}

main();

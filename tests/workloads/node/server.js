// An HTTP server on loopback, which prints its port. With a port and a number of requests, its load.
"use strict";

const crypto = require("crypto");
const http = require("http");
const zlib = require("zlib");

function render(count) {
  const items = Array.from({ length: count }, (_, id) => ({ id, name: `item ${id * 7919}` }));

  items.sort((a, b) => (a.name < b.name ? -1 : 1));
  return JSON.stringify(items.map((item) => `<li>${item.name.replace(/\d{3}/g, "$&,")}</li>`));
}

async function handle(request, response) {
  const body = render(await Number(new URL(request.url, "http://shop").searchParams.get("count")));

  response.setHeader("ETag", crypto.createHash("sha1").update(body).digest("hex"));
  response.end(body.length % 8 ? body : zlib.gzipSync(body));
}

function load(port, requests) {
  const agent = new http.Agent({ keepAlive: true });
  const next = () => {
    if (requests-- <= 0) return;
    http.get({ host: "127.0.0.1", port, agent, path: `/?count=${requests % 100}` }, (response) =>
      response.resume().on("end", next),
    );
  };

  for (let i = 0; i < 8; i++) next();
}

if (process.argv[2]) {
  load(...process.argv.slice(2).map(Number));
} else {
  const server = http.createServer(handle);

  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
  process.stdin.resume().on("end", process.exit);
}

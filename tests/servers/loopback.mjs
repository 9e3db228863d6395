// Imported ahead of an HTTP server: makes it listen on a free loopback port, whatever it asks for,
// and print its address. The process ends when the test closes its stdin.

import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${this.address().port}/mcp`);
  });
};

process.stdin.on("end", () => process.exit()).resume();

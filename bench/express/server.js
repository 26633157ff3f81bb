// Usage: node server.js PORT LIMIT WINDOW_MS [DRAFT]
// With no DRAFT, such as draft-8, the limiter sends its default headers.
const express = require("express");
const { rateLimit } = require("express-rate-limit");

const [port, limit, windowMs, draft] = process.argv.slice(2);
const headers = draft ? { standardHeaders: draft, legacyHeaders: false } : {};

const server = express()
  .use(rateLimit({ limit: Number(limit), windowMs: Number(windowMs), ...headers }))
  .use((req, res) => res.json({ id: 1 }))
  .listen(Number(port), "127.0.0.1");

// Node closes an idle connection after 5 s, which would race with a POST at the end of a 5 s window.
server.keepAliveTimeout = 300_000;

// The proxy keeps the page and the API on one origin, so waitrow needs no WAITROW_ALLOWED_ORIGINS.
export default {
  server: {
    proxy: { "/graphql": { target: process.env.WAITROW_URL ?? "http://127.0.0.1:8000", ws: true } },
  },
};

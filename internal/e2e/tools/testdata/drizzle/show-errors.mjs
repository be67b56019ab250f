// When a migration fails, drizzle-kit exits without saying why.
import { subscribe } from "node:diagnostics_channel";

for (const call of ["connect", "query", "execute"]) {
  subscribe(`tracing:mysql2:${call}:error`, ({ query, error }) => console.error(query ?? call, "\n   ", error.message));
}

// Package deploy tests what Lockstep meets once it is deployed: neighbours, TLS and bad input.
package deploy

// Package clients tests the gateway with real MySQL clients.
package clients

// Package interactive tests transactions through the gateway, on real servers.
package interactive

// Package e2e tests whole clusters as users reach them, on real servers.
package e2e

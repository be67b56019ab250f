// Package onephase tests one-phase commit and its undo on real servers.
package onephase

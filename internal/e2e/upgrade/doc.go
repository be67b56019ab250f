// Package upgrade tests that this Lockstep takes over from each release that
// was killed with work in flight. What the releases left is in testdata.
package upgrade

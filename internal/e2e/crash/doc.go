// Package crash tests Lockstep as real processes, which it kills, pauses and stops.
package crash

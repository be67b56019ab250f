// Package operate tests the operator's commands, and each how-to of docs/operations.md, on real clusters.
package operate

// Package examples tests the programs and files in its folder.
package examples

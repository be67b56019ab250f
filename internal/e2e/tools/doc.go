// Package tools runs unmodified frameworks, migration tools and dump programs against the gateway.
//
// Each trial has the subtests "plain" and "gateway". The first runs on MySQL itself and is the oracle: where it fails,
// the trial is wrong. The slow trials need the build tag "tools".
package tools

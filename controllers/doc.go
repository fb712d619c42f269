// Package controllers wires the controller's jobs together, and lends the
// command line what it shares with them. Each job is a package under internal.
package controllers

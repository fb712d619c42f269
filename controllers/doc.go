// Package controllers wires the controller's jobs together. Each job is a package below this one.
//
// The commands import those packages too, but none is a public API: any release may change them.
package controllers

//go:build !linux

package controller

func releaseProgram() {}

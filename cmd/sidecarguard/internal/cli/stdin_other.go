//go:build !unix

package cli

import "os"

// drained cannot be told here.
func drained(*os.File) bool { return false }

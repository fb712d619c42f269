package apiclient

// NoServiceAccount tells that a pod was refused since its ServiceAccount does not exist.
func NoServiceAccount(err error) bool { return says(err, "error looking up service account") }

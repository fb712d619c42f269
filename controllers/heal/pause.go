package heal

// paused holds all healing. Reports and waking go on.
func paused(c *candidate) string {
	if !c.Pause.InForce(c.Now) {
		return ""
	}
	end := "with no end"
	if until := c.Pause.Until(); c.until(until) {
		end = "until " + clock(until)
	}
	return "Healing is paused in the whole cluster " + end + ", by sidecarguard.io/do-not-heal on the controller's namespace. `sidecarguard resume` ends the pause."
}

package cel

// Standing tells apart the causes for which an object is not requested.
type Standing int

// The standings.
const (
	// Excused is for an exclusion or an exception, and where an expression fails.
	Excused Standing = iota
	// Unselected asks for the sidecar in the requirement's own way, and only a selector leaves it out.
	Unselected
	// Silent does not ask.
	Silent
)

// StandingOf says why an input is not requested. Unlike a verdict, it runs every step.
func (r *Rule) StandingOf(in *Input) Standing {
	asks, silent := false, false
	for _, s := range r.steps {
		if s.name == StepContainers || s.name == StepNames && s.test == nil {
			continue
		}
		answer := r.passes(s, in, &Verdict{})
		switch passed, err := answer.holds, answer.err; {
		case s.name == StepExclusions, s.name == StepException:
			if err != nil || !passed {
				return Excused
			}
		case s.name == StepSelector, s.name == StepNamespaceSelector, silent:
		case err != nil:
			return Excused
		default:
			asks, silent = passed, !passed
		}
	}
	if asks {
		return Unselected
	}
	return Silent
}

package heal

import (
	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// rights are asked for only where they matter, so that a healthy workload costs no review.
func rights(c *candidate) Needs { return Needs{Access: c.access == nil} }

func (f *facts) granted() model.Access {
	if f.access == nil {
		return model.Access{}
	}
	return *f.access
}

// mayNotHeal comes before the probe is awaited, which would not change it.
func mayNotHeal(c *candidate) objection {
	mode := c.mode()
	mustRestart := c.reinject || mode == v1alpha1.ModeRestart && c.Root != nil
	mustEvict := mode == v1alpha1.ModeEvict || mode == v1alpha1.ModeAuto && !c.granted().Restart
	if o := c.lacksRight(mustRestart, mustEvict); o.applies() {
		return o
	}
	if c.probe.Outcome == model.Forbidden {
		return because("The controller's account may not probe the injector: %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", text.Quote(c.probe.Detail))
	}
	return none
}

func mayNotRead(c *candidate) objection {
	if !c.readDenied {
		return none
	}
	return because("The controller reads a workload again before it disrupts it, and may not: %s. Grant that right, and healing goes on.", text.Quote(c.readError))
}

func readFailed(c *candidate) objection {
	if c.readError == "" {
		return none
	}
	return because("The controller reads a workload again before it disrupts it, and that failed: %s. It keeps trying. If this lasts, check the API server's load.", text.Quote(c.readError)).until(c.Now.Add(turnRecheck))
}

func throttled(c *candidate) objection {
	if !c.Now.Before(c.throttledUntil) {
		return none
	}
	return because("The API server's flow control has refused the disruption, and said when to try again. If this lasts, check the API server's load and its FlowSchemas.").until(c.throttledUntil)
}

func mayNotAct(c *candidate, ch *choice) objection {
	return c.lacksRight(ch.restarts(), !ch.restarts())
}

func (f *facts) lacksRight(toRestart, toEvict bool) objection {
	var action string
	switch access := f.granted(); {
	case toRestart && !access.Restart:
		action = "patch " + f.String()
	case toEvict && !access.Evict:
		action = "evict pods"
	default:
		return none
	}
	return because("The controller's account may not %s in namespace %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", action, f.Ref.Namespace).until(f.Now.Add(model.AccessRecheck))
}

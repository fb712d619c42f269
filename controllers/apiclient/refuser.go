package apiclient

import "regexp"

var refuser = regexp.MustCompile(`webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'|quota: [\w.-]+|PodSecurity "[\w.:-]+"|service account [\w./-]+`)

// Refuser names the webhook, policy, quota or account that an error's text blames, or is empty.
// Unlike the rest of that text, it quotes nothing of the pod.
func Refuser(message string) string { return refuser.FindString(message) }

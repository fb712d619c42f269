package world

import (
	"math/rand/v2"
	"time"
)

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// between includes both ends.
func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func (d dice) seconds(least, most int) time.Duration {
	return time.Duration(d.between(least, most)) * time.Second
}

// pick is as likely to choose a value as it is frequent among them.
func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

// Package wait has the pause that background work takes between its rounds.
package wait

import "time"

// For waits for d, and reports whether that time passed before stop was closed.
func For(stop <-chan struct{}, d time.Duration) bool {
	select {
	case <-stop:
		return false
	case <-time.After(d):
		return true
	}
}

package kube

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// longestRetryAfter keeps one absurd answer from ending all reads.
const longestRetryAfter = 10 * time.Minute

// IsThrottled reports whether the server has answered 429.
func IsThrottled(err error) bool { return apierrors.IsTooManyRequests(err) }

// RetryAfter returns the wait that the server has asked for with an error, or 0.
func RetryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, longestRetryAfter)
}

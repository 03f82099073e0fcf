package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// retention is the value of run's --retention.
type retention time.Duration

func (r *retention) String() string { return time.Duration(*r).String() }
func (r *retention) Type() string   { return "duration" }

func (r *retention) Set(value string) error {
	period, err := time.ParseDuration(value)
	if days, inDays := strings.CutSuffix(value, "d"); inDays {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		period = time.Duration(n) * 24 * time.Hour
	}
	// "6m" may be meant as six months, and would delete nearly the whole log.
	tooShort := period != 0 && period < time.Hour
	if err != nil || tooShort {
		return errors.New("write an hour or more, as in 36h or 90d, or 0 to keep everything")
	}
	*r = retention(period)
	return nil
}

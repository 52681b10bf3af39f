package fault

import (
	"fmt"
	"time"
)

// NotNegative returns an error that names a config's field if it is negative.
func NotNegative[N int | time.Duration](field string, value N) error {
	if value < 0 {
		return fmt.Errorf("%s is %v; want 0 or more", field, value)
	}
	return nil
}

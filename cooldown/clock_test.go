package cooldown

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATimerThatIsASecondLateSuppressesNothingWrongly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		c.start(func() {})
		expiry := after(c.now(), lease+time.Second)
		assert.True(t, c.timer.Stop())
		time.Sleep(lease + time.Second)
		assert.False(t, c.before(expiry))
	})
}

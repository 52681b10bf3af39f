package notice

import "time"

// Claim holds the oldest pending deliveries of one channel, in order.
// Attempts and Since are the oldest one's.
type Claim struct {
	Channel, Token string
	Notifications  []Notification
	Attempts       int
	Since          time.Time
}

// Outcome says what became of the first Count notifications of a Claim. The
// rest are just let go. If it is neither Delivered nor Dead, the attempt failed,
// and the channel waits RetryIn.
type Outcome struct {
	Count           int
	Delivered, Dead bool
	RetryIn         time.Duration
	Error           string
}

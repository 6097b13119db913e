// Command watermill measures Watermill's GoChannel for the memory benchmark in bench/pubsub.
//
// One publisher sends to one subscriber, which acknowledges each message.
// It prints the messages delivered in a second.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
)

const topic = "bench"

func main() {
	count := flag.Int("messages", 100_000, "how many messages to send")
	size := flag.Int("size", 16, "the bytes in each payload")
	ordered := flag.Bool("ordered", true, "keep order, for which GoChannel has Publish wait for the acknowledgement")
	flag.Parse()

	elapsed, err := run(*count, *size, *ordered)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(float64(*count) / elapsed.Seconds())
}

func run(count, size int, ordered bool) (time.Duration, error) {
	config := gochannel.Config{OutputChannelBuffer: 1024, BlockPublishUntilSubscriberAck: ordered}
	pubsub := gochannel.NewGoChannel(config, watermill.NopLogger{})
	messages, err := pubsub.Subscribe(context.Background(), topic)
	if err != nil {
		return 0, err
	}

	payload := make([]byte, size)
	start := time.Now()
	go func() {
		for n := range count {
			if err := pubsub.Publish(topic, message.NewMessage(strconv.Itoa(n), payload)); err != nil {
				log.Fatal(err)
			}
		}
	}()
	for n := range count {
		received := <-messages
		if id, err := strconv.Atoi(received.UUID); err != nil || ordered && id != n {
			return 0, fmt.Errorf("message %s came in place %d", received.UUID, n)
		}
		received.Ack()
	}
	elapsed := time.Since(start)
	return elapsed, pubsub.Close()
}

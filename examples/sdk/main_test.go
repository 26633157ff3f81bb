package main

func Example() {
	main()
	// Output:
	// the server saw 30 requests: 0 refused, 30 applied, 0 replayed
}

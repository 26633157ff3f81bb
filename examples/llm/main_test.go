package main

func Example() {
	main()
	// Output: 100 prompts answered; the last: All is well.
}

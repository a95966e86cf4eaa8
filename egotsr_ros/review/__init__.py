"""The pages of `egotsr review`, on which a person corrects attempts, and of `egotsr watch`."""

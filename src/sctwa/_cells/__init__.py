"""The one model of the cells. The field and its chain make claims, and the network and the genes judge them."""

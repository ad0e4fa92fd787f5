# native/items.cpp

# native/moving.cpp

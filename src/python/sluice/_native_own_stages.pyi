# native/own_stages.cpp

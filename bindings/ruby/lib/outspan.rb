# frozen_string_literal: true

require 'outspan/errors'
require 'outspan/native'
require 'outspan/foreign_object'
require 'outspan/device_array'
require 'outspan/map'
require 'outspan/context'
